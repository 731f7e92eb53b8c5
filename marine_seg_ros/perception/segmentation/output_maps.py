"""The channel indices of the network's output, which has shape (channels, rows, columns)."""

CLASS_ID = 0  # the most probable foreground class
MARGIN = 1  # that class's logit minus the background's
# Only networks with an instance head have these:
CENTRE = 2  # the probability that the cell is an animal's centre
OFFSETS = slice(3, 5)  # x and y from the cell to its animal's centre, in cells
