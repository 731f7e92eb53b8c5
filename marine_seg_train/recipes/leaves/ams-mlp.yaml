# AMS-MLP, with blocks that fit the input.
network: ams-mlp
options: {blocks: [2, 4, 8]}
input_size: [256, 128]
batch_size: 4
epochs: 6
learning_rate: 0.002
loss: bce+dice
augment: geometry
