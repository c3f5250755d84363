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

# These run their command with a CUDA toolkit on PATH, which is fetched if there is none.
TOOLKIT = scripts/with-toolkit "$(BUILD_DIR)"
CONFIGURE = $(TOOLKIT) cmake -S . --log-level=WARNING
BUILD = $(TOOLKIT) cmake --build "$(BUILD_DIR)" --parallel $(JOBS)
WARN_OF_TOOLKIT = [ ! -e "$(BUILD_DIR)/toolkit" ] || echo "These programs need $(BUILD_DIR)/toolkit \
  to stay, or a toolkit in /usr/local/cuda."

.PHONY: all configure configure-extras configure-tests demo examples install package record test \
  test-asan stress sanitize figures clean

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

# Everything, which takes minutes. The last line adds a peer if PyTorch is installed.
record: configure-extras
	@$(BUILD) --target fatkernel-bench fatkernel-cli planning-bench graphs-bench
	"$(BUILD_DIR)/fatkernel-bench" --cache both --out "$(RESULTS_DIR)"
	rm -rf "$(BUILD_DIR)/diagnosis"
	"$(BUILD_DIR)/fatkernel-bench" --benchmark_filter=study/diagnosis --raw-traces \
	  --out "$(BUILD_DIR)/diagnosis"
	tar -cJf "$(BUILD_DIR)/diagnosis.tar.xz" -C "$(BUILD_DIR)/diagnosis" .
	$(TOOLKIT) "$(BUILD_DIR)/planning-bench" >"$(RESULTS_DIR)/.planning.part"
	@mv "$(RESULTS_DIR)/.planning.part" "$(RESULTS_DIR)/planning.csv"
	$(TOOLKIT) "$(BUILD_DIR)/graphs-bench" >"$(RESULTS_DIR)/.graphs.part"
	@mv "$(RESULTS_DIR)/.graphs.part" "$(RESULTS_DIR)/graphs.csv"
	$(TOOLKIT) "$(BUILD_DIR)/graphs-bench" --random 200 --seed 1000 >"$(RESULTS_DIR)/.graphs.part"
	@mv "$(RESULTS_DIR)/.graphs.part" "$(RESULTS_DIR)/random_graphs.csv"
	$(TOOLKIT) python3 scripts/own_kernels.py "$(RESULTS_DIR)" --programs "$(BUILD_DIR)"
	python3 scripts/inductor_peer.py "$(RESULTS_DIR)" || [ $$? -eq 3 ]

test: configure-tests
	@$(BUILD)
	@$(TOOLKIT) ctest --test-dir "$(BUILD_DIR)" --output-on-failure --no-tests=error

# CUDA's driver maps memory where ASan keeps its gap, so these tests are shown no GPU.
test-asan:
	@scripts/install-packages
	@$(CONFIGURE) -B "$(ASAN_DIR)" -DFATKERNEL_BUILD_TESTS=ON -DFATKERNEL_SANITIZE=ON $(CMAKE_FLAGS)
	@$(TOOLKIT) cmake --build "$(ASAN_DIR)" --parallel $(JOBS) --target host_tests ptx_finder_tests
	@CUDA_VISIBLE_DEVICES=-1 $(TOOLKIT) ctest --test-dir "$(ASAN_DIR)" --label-regex host \
	  --parallel $(JOBS) --output-on-failure --no-tests=error

stress: configure-tests
	@$(BUILD) --target stress_tests
	@$(TOOLKIT) "$(BUILD_DIR)/tests/stress_tests"

sanitize: configure-tests
	@$(BUILD) --target gpu_tests library_gpu_tests
	@$(TOOLKIT) scripts/sanitize "$(BUILD_DIR)" $(JOBS)

# Needs Chromium, and the Python packages matplotlib and playwright.
figures: configure
	@$(BUILD) --target fatkernel-cli
	python3 scripts/plot_results.py results/h100 docs/figures
	"$(BUILD_DIR)/fatkernel" report results/h100 -o "$(REPORT)"
	python3 scripts/page_figures.py "$(REPORT)" docs/figures

clean:
	rm -rf "$(BUILD_DIR)"
