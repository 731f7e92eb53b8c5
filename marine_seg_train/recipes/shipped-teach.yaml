# The fifth pretraining stage, in two processes: distilled from a teacher. Pass --init the fourth.
network: multnet-rt
input_size: [384, 288]
crop: 256
batch_size: 16
epochs: 600
minutes: 92
learning_rate: 0.001
weight_decay: 0.05
zoom: [0.55, 1.45]
decoys: 0.2
distil: 1.5
teacher: accurate
rendered_frames: 42
hold_out: ["000400", "000550"]
validations: 6
seed: 5
retain: 0
require_improvement: false
