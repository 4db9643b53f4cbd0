<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/app/fuseboard/Fuseboard/viewer">
    <file alias="controls.ui" preprocess="xml-stripblanks">../run/controls.ui</file>
    <file alias="hosts-dialog.ui" preprocess="xml-stripblanks">../run/hosts-dialog.ui</file>
    <file preprocess="xml-stripblanks">sweep-page.ui</file>
    <file preprocess="xml-stripblanks">tensor-page.ui</file>
    <file>style.css</file>
  </gresource>
</gresources>
