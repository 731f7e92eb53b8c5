# The node's parameters, at their defaults. docs/reference.md lists all of them.
# `marine-seg replay --params-file` reads the same file.
/**:
  ros__parameters:
    model: multnet-rt     # or the path of your own .onnx file
    backend: auto         # tensorrt or cpu; an unavailable one is an error
    precision: auto       # fp32, fp16, bf16 or int8
    input_size: auto      # or one of the model's sizes, such as 640x480
    transport: auto       # raw or compressed

    # What to publish. These can change while the node runs.
    # score_threshold: 0.7                 # unset: the model's own
    # classes: [sea_cucumber, sea_urchin]  # unset: all
    # ignore_mask: gripper.png             # white where the vehicle's own parts are in view
    min_size: 0.0         # metres; with a limit, an animal of unknown size is withheld
    max_size: 0.0
    max_jaw_opening: 0.15 # metres; limits targets/graspable
    fixed_frame: odom     # of targets/map

    tracking: true
    track_min_hits: 2     # consecutive detections before an animal is published
    track_max_age: 2.0    # seconds that an undetected animal keeps its id

    # The camera. Use `flat` for a flat port with a calibration made in air.
    rectified: false      # implied by a topic name such as image_rect
    port: none
    port_distance: 0.01   # metres from the camera's centre of projection to the glass
    port_thickness: 0.01

    # The camera's mounting, for the altimeter and the map. Leave camera_pitch unset to use TF.
    # camera_pitch: 90.0  # degrees down from the vehicle's forward
    camera_x: 0.0         # metres from the altimeter: ahead, left and up
    camera_y: 0.0
    camera_z: 0.0
