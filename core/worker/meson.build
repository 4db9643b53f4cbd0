worker_dep = declare_dependency(dependencies: cpu_dep)
