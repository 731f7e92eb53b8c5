# The default: fine-tune the shipped model on your own images.
network: multnet-rt
init: multnet-rt
input_size: [384, 288]
crop: 256
batch_size: 8
decoys: 0.2
epochs: 100
zoom: [0.7, 1.8]  # covers the larger input sizes
learning_rate: 0.0005
encoder_rate_ratio: 0.1  # limits forgetting
head_rate_ratio: 10  # a new class starts from untrained weights
retain: 2
