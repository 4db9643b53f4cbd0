graph_dep = declare_dependency(dependencies: ops_dep)
