ir_dep = declare_dependency(dependencies: tensor_dep)
