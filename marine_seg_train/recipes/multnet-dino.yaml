# Accuracy before speed. For other classes, pass --init a multnet-rt that was trained on them.
network: multnet-dino
options: {pretrained: true}
init: multnet-rt
input_size: [416, 320]
crop: 224
batch_size: 8
decoys: 0.15
epochs: 30
validations: 3
learning_rate: 0.0015
weight_decay: 0.05
