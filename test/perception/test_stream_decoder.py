import subprocess
import sys
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from helpers.support import encode_color_formats, make_image_fields
from helpers.video import HEIGHT, WIDTH, encode_packets, get_frame_index, make_video_frame
from hypothesis import given
from hypothesis import strategies as st

from marine_seg_ros.errors import FrameDecodeError
from marine_seg_ros.perception.stream_decoder import StreamDecoder, is_video_message

FRAME_COUNT = 25
VIDEO_FRAMES = [make_video_frame(index) for index in range(FRAME_COUNT)]
H264_PACKETS = encode_packets(VIDEO_FRAMES)


def make_packet_message(data, seconds, **fields):
    header = SimpleNamespace(stamp=SimpleNamespace(sec=seconds, nanosec=0))
    return SimpleNamespace(header=header, data=bytes(data), **(fields or {"format": "h264"}))


def decode_stream(messages):
    """Return (stamp, frame index or None if undecodable) for each output."""
    decoder, results = StreamDecoder(), []
    pending_frames = [frame for message in messages for frame in decoder.add_message(message)]
    for pending_frame in pending_frames + decoder.flush():
        try:
            index = get_frame_index(pending_frame.decode(None))
        except FrameDecodeError:
            index = None
        results.append((pending_frame.message.header.stamp.sec, index))
    return results


@pytest.mark.parametrize(
    ("encoder", "fields"),
    [("libx264", {"format": "h264"}), ("libx264", {"encoding": "libx264"}),
     ("libx265", {"format": "H265"}), ("libx265", {"encoding": "hevc;yuv420p;bgr8;bgr8"})],
)  # fmt: skip
@pytest.mark.parametrize(("b_frames", "has_capture_stamps"), [(0, True), (2, True), (2, False)])
def test_stream_decoder_pairs_frames_with_stamps(encoder, fields, b_frames, has_capture_stamps):
    messages = [
        make_packet_message(packet, packet.pts if has_capture_stamps else index, **fields)
        for index, packet in enumerate(encode_packets(VIDEO_FRAMES, encoder, b_frames))
    ]
    assert is_video_message(messages[0])
    assert decode_stream(messages) == [(index, index) for index in range(FRAME_COUNT)]


def test_stream_decoder_adds_no_latency_without_b_frames():
    decoder = StreamDecoder()
    for packet in H264_PACKETS:
        message = make_packet_message(packet, packet.pts)
        assert [frame.message for frame in decoder.add_message(message)] == [message]


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_stream_decoder_reports_packets_before_first_keyframe(encoder):
    packets = encode_packets(VIDEO_FRAMES, encoder)[4:]
    messages = [make_packet_message(packet, packet.pts, format=encoder) for packet in packets]
    expected = [(index, index if index >= 10 else None) for index in range(4, FRAME_COUNT)]
    assert decode_stream(messages) == expected


@pytest.mark.parametrize("junk", [b"", b"\xff" * 50])
def test_stream_decoder_loses_one_frame_for_corrupt_packet(junk):
    messages = [make_packet_message(packet, packet.pts) for packet in H264_PACKETS]
    messages[13].data = junk
    results = decode_stream(messages)
    assert [stamp for stamp, _ in results] == list(range(FRAME_COUNT))
    assert [stamp for stamp, index in results if index is None] == [13]
    assert results[20:] == [(index, index) for index in range(20, FRAME_COUNT)]


def test_stream_decoder_joins_parameter_sets_sent_separately():
    data = bytes(H264_PACKETS[0])
    slice_offset = data.index(b"\0\0\1\x65")
    messages = [
        make_packet_message(data[:slice_offset], 7),
        make_packet_message(data[slice_offset:], 0),
    ]
    assert decode_stream(messages) == [(0, 0)]


@given(st.integers(0, 11), st.integers(0, 60), st.binary(min_size=1, max_size=8))
def test_stream_decoder_recovers_at_keyframe_after_any_corruption(index, offset, junk):
    messages = [make_packet_message(packet, packet.pts) for packet in H264_PACKETS]
    data = messages[index].data
    messages[index].data = data[:offset] + junk + data[offset + len(junk) :]
    assert decode_stream(messages)[-1] == (FRAME_COUNT - 1, FRAME_COUNT - 1)


def test_stream_decoder_scales_video_to_network_size():
    [pending_frame] = StreamDecoder().add_message(make_packet_message(H264_PACKETS[0], 0))
    frame = pending_frame.decode((48, 32))
    assert (frame.size, frame.pixels.shape) == ((WIDTH, HEIGHT), (32, 48, 3))


def test_stream_decoder_demosaics_bayer_in_luma_plane():
    color = np.full((HEIGHT, WIDTH, 3), (200, 120, 40), np.uint8)
    mosaic = encode_color_formats(color)["bayer_rggb8"]
    planes = np.vstack([mosaic, np.full((HEIGHT // 2, WIDTH), 128, np.uint8)])
    [packet] = encode_packets([av.VideoFrame.from_ndarray(planes, "yuv420p")])
    message = make_packet_message(packet, 0, encoding="h264;nv12;bayer_rggb8;bayer_rggb8")
    [pending_frame] = StreamDecoder().add_message(message)
    assert np.abs(pending_frame.decode((48, 32)).pixels.astype(int) - color).max() <= 6


def decode_mono16(decoder, samples):
    message = SimpleNamespace(**make_image_fields("mono16", samples))
    return decoder.add_message(message)[0].decode(None).pixels


def test_stream_decoder_keeps_16_bit_gain_for_dark_frame():
    decoder, samples = StreamDecoder(), np.full((64, 64), 15 * 257, np.uint16)
    bright_samples = samples.copy()
    bright_samples[:8] = 60000
    levels = [decode_mono16(decoder, frame)[-1, -1, 0] for frame in (bright_samples, samples)]
    assert levels == [15, 15]


def test_stream_decoder_ignores_hot_pixels_for_16_bit_gain():
    samples = np.full((120, 160), 2048, np.uint16)
    samples[0, :20] = samples[31, 31] = 65535
    assert decode_mono16(StreamDecoder(), samples)[-1, -1, 0] == 128


@pytest.mark.parametrize(("source_encoding", "warning_count"), [("yuv422_yuy2", 1), ("mono8", 0)])
def test_stream_decoder_warns_once_if_transport_drops_color(source_encoding, warning_count):
    decoder, data = StreamDecoder(), cv2.imencode(".jpg", np.zeros((8, 8), np.uint8))[1]
    message = SimpleNamespace(format=f"{source_encoding}; jpeg compressed mono8", data=data)
    decoder.add_message(message)
    decoder.add_message(message)
    assert ["colour is lost" in warning for warning in decoder.warnings] == [True] * warning_count


def test_stream_decoder_and_datasets_import_neither_av_nor_rosbags():
    modules = ("perception.stream_decoder", "datasets.dataset", "sources.video")
    code = "import sys, " + ", ".join(f"marine_seg_ros.{name}" for name in modules)
    code += "; print([name for name in ('av', 'rosbags') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
