# The fourth pretraining stage: narrower, for speed. Pass --init the third.
network: multnet-rt
input_size: [384, 288]
crop: 256
batch_size: 16
epochs: 300
minutes: 70
learning_rate: 0.0007
weight_decay: 0.05
zoom: [0.55, 1.45]
decoys: 0.2
distil: 1.0
prune: [0.33, 0.6]
rendered_frames: 42
hold_out: ["000400", "000550"]
validations: 8
seed: 4
retain: 0
require_improvement: false
