draw_deps = [graph_dep, dependency('pangocairo')]

draw_dep = declare_dependency(
  link_with: static_library(
    'draw',
    'box.c',
    'callout.c',
    'caption.c',
    'corridor.c',
    'curve.c',
    'diagram.c',
    'figure-draw.c',
    'figure.c',
    'layers.c',
    'layout.c',
    'notation.c',
    'outline.c',
    'paint.c',
    'pen.c',
    'picture.c',
    'raster.c',
    'route.c',
    'scene-wires.c',
    'scene.c',
    'theme.c',
    dependencies: draw_deps,
  ),
  dependencies: draw_deps,
)
