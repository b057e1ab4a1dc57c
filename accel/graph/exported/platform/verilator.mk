# Read after Verilator's own makefile: the core, its library and the platform, in one archive.
core.a: $(VK_USER_OBJS) $(VK_GLOBAL_OBJS) $(VK_OBJS)
	$(AR) rcs $@ $^
