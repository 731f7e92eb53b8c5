"""The nodes: the only code that imports rclpy."""
