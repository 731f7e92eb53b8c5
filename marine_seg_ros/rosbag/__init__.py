"""Reading and writing bag files, without ROS."""
