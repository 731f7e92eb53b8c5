import av
import numpy as np
import pytest

from marine_seg_ros.perception.codecs.video_writer import open_video_writer


def test_open_video_writer_writes_browser_format_with_source_times(tmp_path):
    path = tmp_path / "a.mp4"
    with open_video_writer(path) as write_frame:
        for seconds in (100.0, 100.2, 100.4, 101.0, 5.0):
            write_frame(np.full((33, 65, 3), 90, np.uint8), seconds)
    with av.open(str(path)) as container:
        frames, context = list(container.decode(video=0)), container.streams.video[0].codec_context
        assert (context.name, context.pix_fmt, context.width) == ("h264", "yuv420p", 64)
    assert [frame.time for frame in frames] == pytest.approx([0, 0.2, 0.4, 1.0, 1.6])
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
