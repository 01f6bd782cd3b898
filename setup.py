"""Build panelore from settings.ini, with the notebooks inside the wheel."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

ini = ConfigParser(interpolation=None)
ini.read(Path(__file__).with_name("settings.ini"), encoding="utf-8")
listed = {
    section: {key: value.strip().splitlines() for key, value in ini[section].items()}
    for section in ini.sections()
}

setup(
    version=ini["package"]["version"],
    license_expression=ini["package"]["license"],
    keywords=listed["package"]["keywords"],
    classifiers=listed["package"]["classifiers"],
    install_requires=listed["package"]["requirements"],
    extras_require=listed["extras"],
    entry_points=listed["entry_points"],
    packages=[*find_packages(include=["panelore", "panelore.*"]), "panelore.notebooks"],
    package_dir={"panelore.notebooks": "nbs"},
    package_data={
        "": ["py.typed", "*.pyi"],
        "panelore.notebooks": ["**/*.ipynb", "reference/*.json"],
    },
    include_package_data=False,
)
