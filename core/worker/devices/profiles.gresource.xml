<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/fuseboard">
    <file>profiles/h200.json</file>
  </gresource>
</gresources>
