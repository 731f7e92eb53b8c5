# The shipped `accurate` model, and the teacher of gpu-student. The time budget is for one H200.
network: multnet-dino
options: {pretrained: true, class_centres: true, train_partner: true, partner_weight: 0.3}
init: multnet-rt
keep_classes: false
retain: 0
require_improvement: false
classes: [sea_cucumber, sea_urchin, starfish]
data_weights: [0.32, 0.45, 0.17, 0.06]  # seabed, contest, negatives, closeups
input_size: [512, 384]
crop: 320
batch_size: 64
epochs: 1000
minutes: 7.5
validations: 2
learning_rate: 0.002
weight_decay: 0.05
zoom: [0.55, 1.45]
decoys: 0.12
rendered_frames: 120
seed: 7
