VENV := .venv
VENV_310 := .venv-python310
VENV_PEERS := .venv-peers
PYTHON_VERSION := $(shell cat .python-version)
# A version, which uv finds or downloads, or the path of an interpreter.
PYTHON_310 ?= 3.10
UV := .tools/bin/uv
# Dataset directories. train-peers uses all of them, and bench-peers the first.
DATA ?= ../shared/data/seabed
PEER_WEIGHTS ?= $(HOME)/.cache/marine_seg/peers
OUT ?= out/peers.json

DEMO_REQUIREMENTS := $(addprefix requirements/,vehicle.txt opencv.txt ros.txt)
PACKAGE_METADATA := setup.py package.xml
INTERFACE_SOURCES := tools/build_interfaces.py $(wildcard marine_seg_ros/rosbag/*_msgs.py)
# $(call run_in,VENV) COMMAND runs COMMAND from that environment, on a loopback-only network.
run_in = PATH="$(abspath $(1))/bin:$$PATH" tools/isolated
# The Python 3.10 and peer environments must not import the packages of a sourced ROS 2.
WITHOUT_ROS := env -u PYTHONPATH -u LD_LIBRARY_PATH -u AMENT_PREFIX_PATH -u CMAKE_PREFIX_PATH -u ROS_DISTRO

.PHONY: env demo test test-python310 lint lock peers-env train-peers bench-peers

env: $(VENV)/.dev-installed $(VENV)/.interfaces-built

demo: $(VENV)/.interfaces-built
	@$(call run_in,$(VENV)) marine-seg demo $(if $(SOURCE),"$(SOURCE)")

test: env
	$(call run_in,$(VENV)) pytest $(PYTEST_ARGS)

test-python310: $(VENV_310)/.interfaces-built
	$(WITHOUT_ROS) $(call run_in,$(VENV_310)) pytest $(PYTEST_ARGS)

lint: env
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/lint-imports
	$(VENV)/bin/mypy

# Updates every lock file to the latest releases. demo.lock is a subset of dev.lock.
COMPILE := $(UV) pip compile --quiet --upgrade --no-annotate --custom-compile-command "make lock"
lock: | $(UV)
	$(COMPILE) --python-version $(PYTHON_VERSION) $(DEMO_REQUIREMENTS) \
	  $(addprefix requirements/,train.txt label.txt dev.txt) -o requirements/dev.lock
	$(COMPILE) --python-version $(PYTHON_VERSION) $(DEMO_REQUIREMENTS) \
	  --constraints requirements/dev.lock -o requirements/demo.lock
	$(COMPILE) --python-version 3.10 $(DEMO_REQUIREMENTS) \
	  $(addprefix requirements/,test.txt python310.txt jetpack6.txt) -o requirements/python310.lock

peers-env: $(VENV_PEERS)/.installed

train-peers: peers-env
	$(WITHOUT_ROS) $(call run_in,$(VENV_PEERS)) python -m benchmarks.train_peers $(DATA) "$(PEER_WEIGHTS)" \
	  $(if $(MINUTES),--minutes $(MINUTES)) $(if $(WORKERS),--workers $(WORKERS))

bench-peers: peers-env
	$(WITHOUT_ROS) $(call run_in,$(VENV_PEERS)) python -m benchmarks.peers "$(firstword $(DATA))" \
	  "$(PEER_WEIGHTS)" --out "$(OUT)"

# python3 runs in / because, under pyenv, .python-version changes its meaning in this directory.
$(UV):
	cd / && python3 -m venv --clear "$(CURDIR)/.tools"
	.tools/bin/pip install --quiet uv
	.tools/bin/pip uninstall --quiet --yes pip

# The name of this stamp identifies the interpreter. For another interpreter, $(VENV) is recreated.
INTERPRETER_STAMP := $(VENV)/.python-$(or $(ROS_DISTRO),$(PYTHON_VERSION))

ifdef ROS_DISTRO
# A sourced ROS 2 keeps its interpreter, numpy and OpenCV. The lock files are for another Python
# version, and uv ignores system packages, so pip installs the unpinned requirements.
PYTHON ?= $(firstword $(shell cd / && for python in python3 /usr/bin/python3; do \
  $$python -c "import rclpy, sys; print(sys.executable)" 2>/dev/null; done))
PIP_INSTALL := $(VENV)/bin/python -m pip install --quiet --constraint $(VENV)/constraints.txt

$(INTERPRETER_STAMP):
	$(if $(PYTHON),,$(error ROS_DISTRO is $(ROS_DISTRO), but python3 cannot import rclpy. \
	  Source the setup.bash of ROS 2, set PYTHON to its interpreter, or unset ROS_DISTRO))
	$(PYTHON) -m venv --clear --system-site-packages $(VENV)
	$(PYTHON) -c "import numpy; print(f'numpy=={numpy.__version__}')" > $(VENV)/constraints.txt
	touch $@

$(VENV)/.demo-installed: $(INTERPRETER_STAMP) $(PACKAGE_METADATA) requirements/vehicle.txt
	$(PIP_INSTALL) -e .
	$(VENV)/bin/python -c "import cv2" 2>/dev/null || $(PIP_INSTALL) -r requirements/opencv.txt
	touch $@

$(VENV)/.dev-installed: $(VENV)/.demo-installed $(wildcard requirements/*.txt)
	$(PIP_INSTALL) -r requirements/train.txt -r requirements/label.txt -r requirements/dev.txt
	$(PIP_INSTALL) --no-deps -r requirements/tensorrt-rtx.txt
	touch $@

$(VENV)/.interfaces-built: $(VENV)/.demo-installed $(INTERFACE_SOURCES)
	$(VENV)/bin/python tools/build_interfaces.py
	touch $@
else
PYTHON ?= $(PYTHON_VERSION)

$(INTERPRETER_STAMP): | $(UV)
	$(if $(filter Linux-x86_64,$(shell uname -s)-$(shell uname -m)),,$(error \
	  The ROS 2 wheels are for x86-64 Linux only. Source a ROS 2 installation, and run make again))
	$(UV) venv --quiet --clear --python $(PYTHON) $(VENV)
	touch $@

$(VENV)/.demo-installed: $(INTERPRETER_STAMP) $(PACKAGE_METADATA) requirements/demo.lock | $(UV)
	$(UV) pip install --quiet --python $(VENV) -r requirements/demo.lock -e .
	touch $@

$(VENV)/.dev-installed: $(VENV)/.demo-installed requirements/dev.lock requirements/tensorrt-rtx.txt | $(UV)
	$(UV) pip install --quiet --python $(VENV) -r requirements/dev.lock
	$(UV) pip install --quiet --python $(VENV) --no-deps -r requirements/tensorrt-rtx.txt
	touch $@

# cmake is 90 MB and only this step uses it. Removing it keeps the demo's environment below 1 GB.
$(VENV)/.interfaces-built: $(VENV)/.demo-installed $(INTERFACE_SOURCES) | $(UV)
	$(UV) pip install --quiet --python $(VENV) --constraints requirements/demo.lock cmake
	$(VENV)/bin/python tools/build_interfaces.py
	$(UV) pip uninstall --quiet --python $(VENV) cmake
	touch $@
endif

$(VENV_310)/.installed: $(PACKAGE_METADATA) requirements/python310.lock | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON_310) $(VENV_310)
	$(UV) pip install --quiet --python $(VENV_310) -r requirements/python310.lock -e .
	touch $@

$(VENV_310)/.interfaces-built: $(VENV_310)/.installed $(INTERFACE_SOURCES)
	$(WITHOUT_ROS) $(VENV_310)/bin/python tools/build_interfaces.py
	touch $@

$(VENV_PEERS)/.installed: $(PACKAGE_METADATA) requirements/peers.txt requirements/vehicle.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON_VERSION) $(VENV_PEERS)
	$(UV) pip install --quiet --python $(VENV_PEERS) -r requirements/peers.txt -e .
	touch $@
