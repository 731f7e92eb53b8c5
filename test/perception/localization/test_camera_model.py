import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers.sensors import CAMERA_INFO, IMAGE_SIZE, INTRINSICS, make_rotation
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from marine_seg_ros.errors import UserError
from marine_seg_ros.perception.localization.camera_model import CameraModel
from marine_seg_ros.settings import Settings

RATIONAL_COEFFICIENTS = [0.4, 0.05, 0.001, 0.002, 0, 0.7, 0.1, 0.01]
DISTORTIONS = [
    ("plumb_bob", [-0.3, 0.1, 0.002, -0.001, 0.01]),
    ("rational_polynomial", RATIONAL_COEFFICIENTS),
    ("plumb_bob", RATIONAL_COEFFICIENTS),
    ("equidistant", [0.05, -0.02, 0.01, 0]),
]


def create_camera(image_size=IMAGE_SIZE, settings=None, **fields):
    return CameraModel(replace(CAMERA_INFO, **fields), image_size, settings or Settings())


def compute_point(camera, pixel, z):
    [origin], [direction] = camera.compute_rays(np.array([pixel], float))
    return origin + direction * (z - origin[2]) / direction[2]


def project_by_fermat_principle(point, air_gap, glass_thickness):
    """A forward model of the flat port that does not use Snell's law."""
    radius = math.hypot(*point[:2])

    def compute_optical_length(radii):
        in_glass = math.hypot(radii[1] - radii[0], glass_thickness)
        in_water = math.hypot(radius - radii[1], point[2] - air_gap - glass_thickness)
        return math.hypot(radii[0], air_gap) + 1.49 * in_glass + 1.34 * in_water

    options = {"xatol": 1e-10, "fatol": 1e-15, "maxiter": 2000}
    solution = minimize(
        compute_optical_length, [0.001, 0.002], method="Nelder-Mead", options=options
    )
    return INTRINSICS[:2, 2] + 500 * solution.x[0] / air_gap * np.array(point[:2]) / radius


@given(st.floats(0.3, 2), st.floats(0.5, 35), st.floats(0, 6.28), st.floats(0.01, 0.05))
def test_camera_model_traces_flat_port(z, degrees, azimuth, air_gap):
    radius = z * math.tan(math.radians(degrees))
    point = np.array((radius * math.cos(azimuth), radius * math.sin(azimuth), z))
    camera = create_camera(
        settings=Settings(port="flat", port_distance=air_gap, port_thickness=0.015)
    )
    pixel = project_by_fermat_principle(point, air_gap, 0.015)
    assert math.dist(compute_point(camera, pixel, z), point) < 1e-4
    assert math.dist(camera.project_points(point[None])[0], pixel) < 0.05


@given(st.floats(-0.7, 0.7), st.floats(-0.5, 0.5), st.sampled_from(DISTORTIONS))
def test_camera_model_inverts_distortion(x, y, distortion):
    model, coefficients, point = distortion[0], np.array(distortion[1]), np.array([[x, y, 1.0]])
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    pixel = project(point[None], np.zeros(3), np.zeros(3), INTRINSICS, coefficients)[0].ravel()
    camera = create_camera(distortion_model=model, d=coefficients)
    assert compute_point(camera, pixel, 1) == pytest.approx(point[0], abs=1e-5)
    assert camera.project_points(point)[0] == pytest.approx(pixel, abs=1e-3)


def test_camera_model_gives_nan_outside_distortion_domain():
    camera = create_camera(d=np.array([-0.9, 0, 0, 0, 0]))
    assert np.isnan(camera.compute_rays(np.array([[639.0, 479.0]]))[1]).all()
    assert np.isnan(camera.project_points(np.array([[1.0, 0, 1], [0, 0, -1]]))).all()


def test_camera_model_applies_binning_and_roi():
    roi = replace(CAMERA_INFO.roi, x_offset=100, y_offset=40, width=400, height=200)
    camera = create_camera((200, 100), binning_x=2, binning_y=2, roi=roi)
    assert compute_point(camera, (109.75, 99.75), 1) == pytest.approx((0, 0, 1))
    assert camera.project_points(np.array([[0, 0, 1.0]]))[0] == pytest.approx((109.75, 99.75))


@pytest.mark.parametrize("rectified", [False, True])
def test_camera_model_applies_stereo_rotation_and_baseline(rectified):
    point, coefficients = np.array([0.3, -0.2, 1.5]), np.array(DISTORTIONS[0][1])
    rotation = make_rotation(1, 3, -2).as_matrix()
    projection = np.array([[420.0, 0, 300, -420 * 0.12], [0, 420, 250, 0], [0, 0, 1, 0]])
    rectified_pixel = (projection @ [*point, 1])[:2] / point[2]
    unrectified_point, zero = rotation.T @ (point - (0.12, 0, 0)), np.zeros(3)
    raw_pixel = cv2.projectPoints(unrectified_point[None], zero, zero, INTRINSICS, coefficients)[0]
    pixel = rectified_pixel if rectified else raw_pixel.ravel()
    camera = create_camera(
        settings=Settings(rectified=rectified),
        d=coefficients,
        r=rotation.ravel(),
        p=projection.ravel(),
    )
    assert compute_point(camera, pixel, 1.5) == pytest.approx(point, abs=1e-5)
    assert camera.project_points(point[None])[0] == pytest.approx(pixel)
    assert camera.rectify_pixels(pixel[None])[0] == pytest.approx(rectified_pixel)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"k": np.zeros(9)}, "uncalibrated"),
        ({"k": np.full(9, np.nan)}, "uncalibrated"),
        ({"k": np.eye(3).ravel()}, "implausible"),
        *(({"k": (INTRINSICS * scale).ravel()}, "implausible") for scale in (0.5, 1.5, 2, 3)),
        ({"k": np.array([3.6, 0, 320, 0, 3.6, 240, 0, 0, 1])}, "implausible"),
        ({"r": np.ones(9)}, "not a rotation"),
        ({"width": 1280}, "1280x480"),
        ({"distortion_model": "omni", "d": np.ones(5)}, "omni"),
        ({"distortion_model": "equidistant", "d": np.ones(5)}, "5 coefficients"),
    ],
)
def test_camera_model_rejects_unusable_calibration(fields, cause):
    with pytest.raises(UserError, match=cause):
        create_camera(**fields)
