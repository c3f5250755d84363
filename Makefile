# Shortcuts over CMake. Each installs what is missing and builds into build/. The folders are set
# only on the command line, since the environment may mean another project's.
BUILD_DIR = build
RESULTS_DIR = $(BUILD_DIR)/results
REPORT = $(BUILD_DIR)/report.html
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
ASAN_DIR = $(BUILD_DIR)/asan
TABLES =

# CMake reads these when it first sets up a folder. Ninja compiles all the libraries at once, where
# make would wait for each library's dependencies. ccache is used if it is installed.
export CMAKE_GENERATOR ?= Ninja
export CMAKE_CXX_COMPILER_LAUNCHER ?= $(shell command -v ccache)
export CMAKE_CUDA_COMPILER_LAUNCHER ?= $(CMAKE_CXX_COMPILER_LAUNCHER)

# These run their command with a CUDA toolkit on PATH, which is fetched if there is none.
TOOLKIT = scripts/with-toolkit "$(BUILD_DIR)"
CONFIGURE = $(TOOLKIT) cmake -S . --log-level=WARNING
BUILD = $(TOOLKIT) cmake --build "$(BUILD_DIR)" --parallel $(JOBS)
CTEST = $(TOOLKIT) ctest --parallel $(JOBS) --output-on-failure --no-tests=error
WARN_OF_TOOLKIT = [ ! -e "$(BUILD_DIR)/toolkit" ] || echo "These programs need $(BUILD_DIR)/toolkit \
  to stay, or a toolkit in /usr/local/cuda."

.PHONY: all configure configure-extras configure-tests demo examples install package record test \
  test-gpu test-asan stress sanitize tables reference figures clean

all: configure
	@$(BUILD)

configure-extras: PARTS = -DFATKERNEL_BUILD_EXTRAS=ON
configure-tests: PARTS = -DFATKERNEL_BUILD_TESTS=ON
configure configure-extras configure-tests:
	@scripts/install-packages
	@$(CONFIGURE) -B "$(BUILD_DIR)" $(PARTS) $(CMAKE_FLAGS)

examples: configure-extras
	@$(BUILD)

install: all
	@cmake --install "$(BUILD_DIR)" --prefix "$(PREFIX:~/%=$(HOME)/%)"
	@$(WARN_OF_TOOLKIT)

package: all
	@scripts/install-packages dpkg-dev file
	@cd "$(BUILD_DIR)" && cpack
	@$(WARN_OF_TOOLKIT)

# Exit code 3 means that there is no usable GPU, and 1 a wrong result, which the report then shows.
demo: configure
	@$(BUILD) --target fatkernel-bench fatkernel-cli
	@$(TOOLKIT) "$(BUILD_DIR)/fatkernel-bench" \
	  --benchmark_filter='-^(sweep|study)/' --out "$(RESULTS_DIR)"; \
	status=$$?; \
	case $$status in \
	  0|1) results="$(RESULTS_DIR)";; \
	  3) results=results/h100; status=0; \
	     echo "Nothing can be measured here, so this is the comparison recorded on an H100."; \
	     "$(BUILD_DIR)/fatkernel" show "$$results" mixes --cache warm || exit;; \
	  *) exit $$status;; \
	esac; \
	echo; \
	"$(BUILD_DIR)/fatkernel" report "$$results" -o "$(REPORT)" && exit $$status

# All the tables, which takes minutes, or those that TABLES names.
record: configure-extras
	@$(BUILD) --target fatkernel-bench fatkernel-cli planning-bench graphs-bench record-launches
	@$(TOOLKIT) python3 scripts/record.py --programs "$(BUILD_DIR)" "$(RESULTS_DIR)" $(TABLES)

test: configure-tests
	@$(BUILD)
	@$(CTEST) --test-dir "$(BUILD_DIR)"

# This builds nothing, so the build folder may come from a machine that has no GPU.
test-gpu:
	@$(CTEST) --test-dir "$(BUILD_DIR)" --label-regex gpu

# CUDA's driver maps memory where ASan keeps its gap, so these tests are shown no GPU.
test-asan:
	@scripts/install-packages
	@$(CONFIGURE) -B "$(ASAN_DIR)" -DFATKERNEL_BUILD_TESTS=ON -DFATKERNEL_SANITIZE=ON $(CMAKE_FLAGS)
	@$(TOOLKIT) cmake --build "$(ASAN_DIR)" --parallel $(JOBS) --target host_tests ptx_finder_tests
	@CUDA_VISIBLE_DEVICES=-1 $(CTEST) --test-dir "$(ASAN_DIR)" --label-regex host

stress: configure-tests
	@$(BUILD) --target stress_tests
	@$(TOOLKIT) "$(BUILD_DIR)/tests/stress_tests"

sanitize: configure-tests
	@$(BUILD) --target gpu_tests library_gpu_tests
	@$(TOOLKIT) scripts/sanitize "$(BUILD_DIR)" $(JOBS)

tables:
	@python3 scripts/doc_tables.py

# The C++ and Python reference pages, from the comments. It compiles nothing.
reference:
	@[ -x "$(BUILD_DIR)/venv/bin/pip" ] || \
	  { scripts/install-packages python3-venv && python3 -m venv "$(BUILD_DIR)/venv"; }
	@"$(BUILD_DIR)/venv/bin/pip" install --quiet --disable-pip-version-check \
	  --constraint .ci/requirements.txt tree-sitter tree-sitter-cuda
	@"$(BUILD_DIR)/venv/bin/python" scripts/api_reference.py

# Needs Chromium, and the Python packages matplotlib and playwright.
figures: configure
	@$(BUILD) --target fatkernel-cli
	python3 scripts/plot_results.py results/h100 docs/figures
	"$(BUILD_DIR)/fatkernel" report results/h100 -o "$(REPORT)"
	python3 scripts/page_figures.py "$(REPORT)" docs/figures

clean:
	rm -rf "$(BUILD_DIR)"
