# The software device comes from here, so a session downloads nothing. postBuild adds clnb.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - jupyterlab>=4
  - libvulkan-loader
  - mesa-lavapipe>=26,<26.3
  - spirv-tools
