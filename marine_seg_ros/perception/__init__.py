"""Frame to mask, animals, tracks and grasps. No ROS and no I/O."""
