// One line for each pass, in the order in which they run. Latency comes before anything has warmed
// the machine, and the conditions are read before a sustained run heats it on purpose.
INFERMETER_PASS(preflight)
INFERMETER_PASS(data_set)
INFERMETER_PASS(latency)
INFERMETER_PASS(pace)
INFERMETER_PASS(energy)
INFERMETER_PASS(conditions)
INFERMETER_PASS(sustain)
INFERMETER_PASS(usb)
INFERMETER_PASS(clock_check)
INFERMETER_PASS_WITH_HOST_STEP(profile)
INFERMETER_PASS_WITH_HOST_STEP(isolation)
