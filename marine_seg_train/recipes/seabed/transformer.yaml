# MulTNet with neither its reduction module nor its multi-scale encoders.
network: multnet
options: {dropout: 0.1, multi_scale: false, reduction: false}
input_size: [256, 256]
crop: 128
batch_size: 16
epochs: 6
learning_rate: 0.001
loss: ce+dice
