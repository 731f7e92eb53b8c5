"""Build the message packages that ROS 2 does not supply into the active virtual environment.

The definitions have upstream's fields, so the types have upstream's hashes and interoperate with
the real packages. A package that is installed from another source is never replaced.
"""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from marine_seg_ros.rosbag.vision_msgs import VISION_MSGS

# Package name -> message name -> definition.
INTERFACES = {
    "vision_msgs": VISION_MSGS,
    "tf2_msgs": {"TFMessage": "geometry_msgs/TransformStamped[] transforms"},
    "ffmpeg_image_transport_msgs": {
        "FFMPEGPacket": (
            "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\n"
            "uint8 flags\nbool is_bigendian\nuint8[] data"
        )
    },
}
PREFIX = Path(sys.prefix)
PACKAGE_XML = """<package format="3">
  <name>{package}</name><version>0.0.0</version><license>Apache-2.0</license>
  <description>The subset of {package} that marine_seg_ros uses</description>
  <maintainer email="maintainers@example.invalid">The marine_seg_ros maintainers</maintainer>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <depend>std_msgs</depend><depend>geometry_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>"""
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.20)
project({package})
foreach(dependency ament_cmake rosidl_default_generators std_msgs geometry_msgs)
  find_package(${{dependency}} REQUIRED)
endforeach()
rosidl_generate_interfaces({package} {message_files} DEPENDENCIES std_msgs geometry_msgs)
ament_package()"""


def is_installed_from_upstream(package: str) -> bool:
    """Return whether `package` comes from a ROS 2 installation or a wheel, not from this script."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        return False
    distribution_names = metadata.packages_distributions().get(package, [])
    is_from_wheel = any(metadata.distribution(n).read_text("WHEEL") for n in distribution_names)
    return is_from_wheel or not Path(spec.origin).is_relative_to(PREFIX)


def generate_sources(package: str) -> dict[str, str]:
    """Return the contents of the source files of `package`, by relative path."""
    messages = {f"msg/{name}.msg": text for name, text in INTERFACES[package].items()}
    return messages | {
        "package.xml": PACKAGE_XML.format(package=package),
        "CMakeLists.txt": CMAKE_LISTS.format(package=package, message_files=" ".join(messages)),
    }


def compute_fingerprint(package: str) -> str:
    """Hash the inputs of a build: the sources, and the installed versions of ROS 2 and numpy."""
    versions = {
        (distribution.name, distribution.version)
        for distribution in metadata.distributions()
        if distribution.name.startswith(("ros-", "ros_", "numpy"))
    }
    return hashlib.sha256(repr((generate_sources(package), sorted(versions))).encode()).hexdigest()


def run_cmake(arguments: list[str], source_directory: str) -> None:
    search_paths = {
        variable: os.pathsep.join(filter(None, [str(path), os.environ.get(variable)]))
        for variable, path in (
            ("AMENT_PREFIX_PATH", PREFIX),
            ("CMAKE_PREFIX_PATH", PREFIX),
            ("PATH", PREFIX / "bin"),
        )
    }
    process = subprocess.run(
        ["cmake", *arguments],
        cwd=source_directory,
        env=os.environ | search_paths,
        capture_output=True,
        text=True,
    )
    if process.returncode:
        sys.exit(
            f"{process.stdout}{process.stderr}\n"
            "cmake failed. Building message packages requires g++, make and the Python headers."
        )


def install_package(package: str) -> None:
    """Build and install `package`, unless the installed build has the same fingerprint."""
    fingerprint = compute_fingerprint(package)
    fingerprint_path = PREFIX / "share" / package / "fingerprint"
    if fingerprint_path.is_file() and fingerprint_path.read_text() == fingerprint:
        return
    print(f"building {package}\n", end="", flush=True)  # One write, because threads share stdout.
    with tempfile.TemporaryDirectory() as source_directory:
        Path(source_directory, "msg").mkdir()
        for relative_path, text in generate_sources(package).items():
            Path(source_directory, relative_path).write_text(text + "\n")
        variables = {
            "BUILD_TESTING": "OFF",
            "CMAKE_INSTALL_PREFIX": PREFIX,
            "CMAKE_INSTALL_RPATH": "$ORIGIN",
            "Python3_EXECUTABLE": sys.executable,
        }
        definitions = [f"-D{name}={value}" for name, value in variables.items()]
        run_cmake(["-B", "build", "-Wno-dev", *definitions], source_directory)
        job_count = str(os.cpu_count() or 1)
        run_cmake(["--build", "build", "--target", "install", "-j", job_count], source_directory)
    fingerprint_path.write_text(fingerprint)


def main() -> None:
    if sys.prefix == sys.base_prefix:
        sys.exit(f"{sys.executable} is not in a virtual environment. Run `make env`.")
    for export_path in PREFIX.glob("share/*/cmake/*generator_pyExport.cmake"):
        # The wheels list include directories of the machine that built them. The file can be a
        # hard link into the installer's cache, so it is replaced and not modified.
        text = export_path.read_text()
        export_path.unlink()
        export_path.write_text(re.sub(r'"/opt/python/[^"]*"', '""', text))
    packages = [package for package in INTERFACES if not is_installed_from_upstream(package)]
    with ThreadPoolExecutor() as executor:
        list(executor.map(install_package, packages))


if __name__ == "__main__":
    main()
