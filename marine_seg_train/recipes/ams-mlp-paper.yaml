# Section 4.1 of the AMS-MLP paper.
network: ams-mlp
input_size: [512, 512]
batch_size: 2
epochs: 60
optimizer: sgd
learning_rate: 0.001
weight_decay: 0
schedule: constant
loss: bce+dice
augment: none
average: 0
