import av
import numpy as np
import pytest
from helpers.video import HEIGHT, WIDTH, get_frame_index, make_video_frame, write_video

from marine_seg_ros.errors import FrameDecodeError, UserError
from marine_seg_ros.sources.video import open_video_source

FRAME_COUNT = 25


def make_video_frames():
    return [make_video_frame(index) for index in range(FRAME_COUNT)]


def read_frame_indices(source):
    """Return the index that each frame shows, or None if it is undecodable."""
    indices = []
    for source_frame in source.iter_frames():
        try:
            indices.append(get_frame_index(source_frame.decode(None)))
        except FrameDecodeError:
            indices.append(None)
    return indices


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".avi", ".h264"])
@pytest.mark.parametrize("b_frames", [0, 2])
def test_open_video_source_reads_each_container(tmp_path, suffix, b_frames):
    source = open_video_source(write_video(tmp_path / f"a{suffix}", make_video_frames(), b_frames))
    assert read_frame_indices(source) == list(range(FRAME_COUNT))
    seconds = [frame.seconds for frame in source.iter_frames()]
    assert seconds == pytest.approx(np.arange(FRAME_COUNT) / 10)
    assert source.warnings == []


def test_open_video_source_keeps_variable_frame_times(tmp_path):
    video_frames = make_video_frames()[:4]
    for video_frame, pts in zip(video_frames, (0, 1, 7, 30), strict=True):
        video_frame.pts = pts
    source = open_video_source(write_video(tmp_path / "a.mkv", video_frames))
    assert [frame.seconds for frame in source.iter_frames()] == [0, 0.1, 0.7, 3]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize("corrupt_index", [3, 4, 15, 22, 23, 24])
def test_open_video_source_loses_one_frame_for_corrupt_packet(
    tmp_path, suffix, b_frames, corrupt_index
):
    path = write_video(tmp_path / f"a{suffix}", make_video_frames(), b_frames, corrupt_index)
    source = open_video_source(path)
    indices = read_frame_indices(source)
    assert (len(indices), indices.count(None)) == (FRAME_COUNT, 1)
    assert indices[10] == 10 and indices[20] == 20
    assert source.warnings == [f"a{suffix}: 1 of {FRAME_COUNT} frames are corrupt"]


def test_open_video_source_reports_truncated_file(tmp_path):
    video_frames = [make_video_frame(index) for index in range(35)]
    for video_frame in video_frames:
        video_frame.pts *= 10
    path = write_video(tmp_path / "a.mkv", video_frames)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    source = open_video_source(path)
    assert read_frame_indices(source)[:10] == list(range(10))
    assert "a.mkv ends after" in source.warnings[-1]


@pytest.mark.skipif(
    not hasattr(av.VideoStream, "set_display_rotation"),
    reason="this PyAV lacks VideoStream.set_display_rotation, which writes the test file",
)
@pytest.mark.parametrize("degrees", [90, 180, 270])
@pytest.mark.parametrize("min_decode_size", [None, (32, 32)])
def test_open_video_source_applies_display_rotation(tmp_path, degrees, min_decode_size):
    pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    pixels[: HEIGHT // 2, : WIDTH // 2] = 255
    video_frame = av.VideoFrame.from_ndarray(pixels, "bgr24")
    path = write_video(tmp_path / "a.mp4", [video_frame], rotation_degrees=degrees)
    [source_frame] = open_video_source(path).iter_frames()
    frame, expected = source_frame.decode(min_decode_size), np.rot90(pixels, degrees // 90)
    assert frame.size == expected.shape[1::-1]
    corners = np.ix_((0, -1), (0, -1))
    assert np.array_equal(frame.pixels[corners] > 128, expected[corners] > 128)


@pytest.mark.parametrize("name", ["notes.txt", "empty.mp4", "list.m3u8"])
def test_open_video_source_rejects_other_files(tmp_path, name):
    (tmp_path / name).write_text("" if "empty" in name else "#EXTM3U\nsome text\n" * 100)
    with pytest.raises(UserError, match="is not a readable image, video or bag"):
        open_video_source(tmp_path / name)
