# The tools without root or apt:
#   micromamba create -f environment.yml && micromamba run -n topi-accel make test
name: topi-accel
channels: [conda-forge]
dependencies: [python=3.12, pip, make, cxx-compiler, iverilog, verilator, yosys, tk, lld, dtc]
