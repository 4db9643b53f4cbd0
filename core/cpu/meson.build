cpu_dep = declare_dependency(dependencies: plan_dep)
