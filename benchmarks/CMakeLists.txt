stapler_program(bench stapler_driver)
