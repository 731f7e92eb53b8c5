# A faster form of the shipped default, distilled from the run of gpu-teacher. For one GPU.
network: multnet-rt
options: {compact: true}
init: multnet-rt
teacher: runs/accurate
keep_classes: false
retain: 0
require_improvement: false
classes: [sea_cucumber, sea_urchin, starfish]
data_weights: [0.32, 0.45, 0.17, 0.06]  # seabed, contest, negatives, closeups
input_size: [384, 288]
other_input_sizes: [[512, 384], [640, 480]]
crop: 288
batch_size: 128
epochs: 1000
minutes: 23
validations: 1
batch_repeats: 5
cuda_graph: true
optimizer: muon
learning_rate: 0.004
weight_decay: 0.04
zoom: [0.65, 1.9]
decoys: 0.12
rendered_frames: 120
seed: 9
