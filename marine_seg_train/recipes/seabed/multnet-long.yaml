# MulTNet with the paper's optimiser, for seven times the budget of the other rows.
network: multnet
options: {dropout: 0.0}
input_size: [256, 256]
crop: 128
batch_size: 16
epochs: 42
optimizer: sgd
learning_rate: 0.03
weight_decay: 0.0001
augment: geometry
