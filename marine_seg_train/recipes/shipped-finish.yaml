# The second pretraining stage: wider views and smaller animals. Pass --init the first.
network: multnet-rt
input_size: [416, 320]
crop: 288
batch_size: 12
epochs: 21
learning_rate: 0.0004
weight_decay: 0.05
zoom: [0.52, 1.3]
decoys: 0.2
rendered_frames: 42
hold_out: ["000400", "000550"]
seed: 1
retain: 0
require_improvement: false
