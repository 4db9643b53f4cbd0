ops_dep = declare_dependency(dependencies: ir_dep)
