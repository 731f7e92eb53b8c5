# A seabed-only multnet-dino, the teacher of the fifth stage. Pass --init the third.
network: multnet-dino
options: {pretrained: true}
input_size: [416, 320]
crop: 224
batch_size: 8
epochs: 300
minutes: 105
validations: 3
learning_rate: 0.0015
weight_decay: 0.05
zoom: [0.6, 1.45]
decoys: 0.15
rendered_frames: 42
hold_out: ["000400", "000550"]
seed: 3
retain: 0
require_improvement: false
