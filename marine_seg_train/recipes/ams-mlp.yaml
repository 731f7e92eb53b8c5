# The published network, at half the paper's size and with a schedule that converges sooner.
network: ams-mlp
input_size: [256, 256]
batch_size: 4
epochs: 60
learning_rate: 0.002
loss: bce+dice
