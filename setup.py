from glob import glob
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

PACKAGE = "marine_seg_ros"
SOURCE_DIRECTORY = Path(__file__).resolve().parent
MANIFEST = ElementTree.parse(SOURCE_DIRECTORY / "package.xml")


def read_requirements(name: str) -> list[str]:
    lines = (SOURCE_DIRECTORY / "requirements" / f"{name}.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


setup(
    name=PACKAGE,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=["marine_seg_*"]),
    package_data={
        "": ["py.typed", "*.html"],
        "marine_seg_train": ["recipes/*.yaml", "recipes/*/*"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        *(
            (f"share/{PACKAGE}/{name}", glob(f"{name}/*.*"))
            for name in ("launch", "config", "models")
        ),
        # `ros2 run` and `ros2 launch` search this directory. The entry points go on PATH.
        (f"lib/{PACKAGE}", glob("resource/executables/*")),
    ],
    install_requires=read_requirements("vehicle"),
    extras_require={name: read_requirements(name) for name in ("opencv", "train", "label")},
    entry_points={
        "console_scripts": [
            f"marine-seg = {PACKAGE}.cli:main",
            f"seg_node = {PACKAGE}.ros.main:main",
        ]
    },
)
