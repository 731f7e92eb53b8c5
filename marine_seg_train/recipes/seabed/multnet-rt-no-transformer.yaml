# The shipped network without its transformer module.
network: multnet-rt
options: {pretrained: true, transformer: false}
input_size: [256, 256]
crop: 128
batch_size: 16
epochs: 6
learning_rate: 0.001
loss: ce+dice
