# The first pretraining stage of the shipped models, from an ImageNet stem.
network: multnet-rt
options: {pretrained: true}
input_size: [416, 320]
crop: 224
batch_size: 16
epochs: 300
minutes: 90
learning_rate: 0.0015
weight_decay: 0.05
decoys: 0.2
rendered_frames: 42
hold_out: ["000400", "000550"]  # val has no close-range frames of its own
