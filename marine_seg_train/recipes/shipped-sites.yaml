# The sixth pretraining stage, on all four datasets, in two processes. Pass --init the fifth.
network: multnet-rt
input_size: [384, 288]
crop: 224
batch_size: 16
epochs: 600
minutes: 95
learning_rate: 0.0008
weight_decay: 0.05
zoom: [0.7, 1.6]
decoys: 0.1
rendered_frames: 60
validations: 4
seed: 6
retain: 0
require_improvement: false
classes: [sea_cucumber, sea_urchin, starfish]
data_weights: [0.32, 0.40, 0.18, 0.10]  # seabed, contest, negatives, closeups
