/* Runs firmware on simavr's ATmega328P for a second, and prints each change of pin 5.
 * The input is lines of a time in milliseconds and the bytes that its serial line then gets, in hexadecimal. */
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_elf.h>
#include <stdio.h>

#define CYCLES_PER_MS 16000

static avr_t *avr;

static void show(avr_irq_t *pin, uint32_t level, void *unused) {
    static uint32_t last;
    if ((level & 1) != last) printf("pin 5 %u at %.1f ms\n", last = level & 1, (double)avr->cycle / CYCLES_PER_MS);
}

static void run_until(unsigned ms) {
    while (avr->cycle < (avr_cycle_count_t)ms * CYCLES_PER_MS) avr_run(avr);
}

int main(int count, char **arguments) {
    static elf_firmware_t firmware;
    if (count < 2 || elf_read_firmware(arguments[1], &firmware)) return 1;
    avr_init(avr = avr_make_mcu_by_name("atmega328p"));
    firmware.frequency = 1000 * CYCLES_PER_MS;
    avr_load_firmware(avr, &firmware);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), 5), show, NULL);
    avr_irq_t *line = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT);
    char text[400];
    unsigned ms, byte;
    while (scanf("%u %399s", &ms, text) == 2) {
        run_until(ms);
        for (char *at = text; sscanf(at, "%2x", &byte) == 1; at += 2) avr_raise_irq(line, byte);
    }
    run_until(1000);
}
