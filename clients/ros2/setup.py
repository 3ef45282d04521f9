"""colcon builds a Python package from this file."""

from setuptools import setup

NAME = "nervelane_ros"

setup(
    name=NAME,
    version="0.1.0",
    license="Apache-2.0",
    packages=[NAME],
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml", "hand.yaml"]),
    ],
    entry_points={"console_scripts": [f"bridge = {NAME}.bridge:main"]},
)
