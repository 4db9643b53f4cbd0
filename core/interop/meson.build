interop_dep = declare_dependency(dependencies: [plan_dep, draw_dep])
