# Table 2 of the MulTNet paper.
network: multnet
options: {dropout: 0.3}
input_size: [256, 256]
batch_size: 6
epochs: 400
optimizer: sgd
learning_rate: 0.03
weight_decay: 0.01
schedule: constant
loss: ce
augment: none
average: 0
