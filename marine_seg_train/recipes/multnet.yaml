# The published network, with a schedule that converges sooner than the paper's.
network: multnet
options: {dropout: 0.1}
input_size: [256, 256]
crop: 128
batch_size: 16
epochs: 100
