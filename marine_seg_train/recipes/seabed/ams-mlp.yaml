# AMS-MLP, with blocks that fit the crop.
network: ams-mlp
options: {blocks: [2, 4, 8]}
input_size: [256, 256]
crop: 128
batch_size: 16
epochs: 6
learning_rate: 0.002
loss: bce+dice
