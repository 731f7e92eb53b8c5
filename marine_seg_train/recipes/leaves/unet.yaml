# BU-Net: the baseline U-Net.
network: ams-mlp
options: {am_mlp: false, mpam: false, mcrd: false}
input_size: [256, 128]
batch_size: 4
epochs: 6
learning_rate: 0.002
loss: bce+dice
augment: geometry
