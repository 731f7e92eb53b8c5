# The AMS-MLP paper's baseline U-Net.
network: ams-mlp
options: {am_mlp: false, mpam: false, mcrd: false}
input_size: [256, 256]
crop: 128
batch_size: 16
epochs: 6
learning_rate: 0.002
loss: bce+dice
