# BAM-MLP: the U-Net with AM-MLP.
network: ams-mlp
options: {blocks: [2, 4, 8], mpam: false, mcrd: false}
input_size: [256, 128]
batch_size: 4
epochs: 6
learning_rate: 0.002
loss: bce+dice
augment: geometry
