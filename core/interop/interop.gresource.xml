<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/app/fuseboard/interop">
    <file>templates/compare.py.in</file>
    <file>templates/helpers.py.in</file>
    <file>templates/support.cpp.in</file>
  </gresource>
</gresources>
