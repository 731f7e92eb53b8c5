# The third pretraining stage: learning from DINOv2 too. Pass --init the second.
network: multnet-rt
input_size: [416, 320]
crop: 256
batch_size: 16
epochs: 300
minutes: 92
learning_rate: 0.001
weight_decay: 0.05
zoom: [0.55, 1.45]
decoys: 0.2
distil: 1.0
rendered_frames: 42
hold_out: ["000400", "000550"]
seed: 2
retain: 0
require_improvement: false
