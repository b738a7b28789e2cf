# What building and running ulpine needs. scripts/setup creates it outside the checkout.
channels: [conda-forge, nodefaults]
dependencies:
  # build
  - cxx-compiler=2.0.0
  - sysroot_linux-64=2.28  # the oldest glibc that a wheel runs on
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - python=3.12
  - uv
  # model format and the embedded backend
  - libonnx=1.22.0
  - libprotobuf=7.35.1
  - onnxruntime-cpp=1.24.2=*_cpu
  # numerics
  - openblas=0.3.34
  - libhwy=1.4.0
  - tbb-devel=2023.1
  - mpfr=4.2
  # command line and files
  - cli11=2.7.2
  - fmt=12.1
  - nlohmann_json=3.12.0
  - libarchive=3.8=lgpl*  # the other build needs LZO, which is under the GPL
  - libsqlite=3.54
  - tomlplusplus=3.3
  - pugixml=1.15
  # downloads and their digests
  - libcurl=8.23
  - openssl=3.6
  # tests
  - gtest=1.17.0
