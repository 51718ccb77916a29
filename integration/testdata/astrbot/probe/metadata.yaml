name: probe
author: magpie
desc: Installs and unloads plugins for the tests.
version: 1.0.0
