.PHONY: soak

SOAK_SECONDS ?= 1200

soak: all ## the agent under churn of processes and programs, as root, for SOAK_SECONDS; NATIVE=1 leaves runtimes out
	$(Q)$(HARNESS).fleet.soak $(SOAK_SECONDS) $(if $(NATIVE),--native)
