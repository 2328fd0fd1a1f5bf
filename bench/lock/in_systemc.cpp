// The lock model in SystemC. engine.py describes the model and the arguments.

#define SC_INCLUDE_DYNAMIC_PROCESSES
#include <cstdio>
#include <deque>
#include <random>
#include <string>
#include <systemc>

using namespace sc_core;

constexpr double HOLD_MS = 1.0;

// sc_mutex wakes every waiter and keeps no order, so each waiter gets an event of its own.
class FairLock {
  public:
    void acquire(sc_event &granted) {
        if (held) {
            waiters.push_back(&granted);
            wait(granted);
        }
        held = true;
    }

    void release() {
        held = !waiters.empty();
        if (held) {
            waiters.front()->notify();
            waiters.pop_front();
        }
    }

  private:
    bool held = false;
    std::deque<sc_event *> waiters;
};

int sc_main(int, char *arguments[]) {
    const int processes = std::stoi(arguments[1]);
    FairLock lock;
    std::mt19937_64 random(1);
    std::exponential_distribution<double> exponential;
    unsigned long cycles = 0;
    sc_time response;
    for (int number = 0; number < processes; number++) {
        sc_spawn([&] {
            sc_event granted;
            for (;;) {
                wait(HOLD_MS * processes * exponential(random), SC_MS);
                const sc_time asked_at = sc_time_stamp();
                lock.acquire(granted);
                wait(HOLD_MS * exponential(random), SC_MS);
                lock.release();
                cycles++;
                response += sc_time_stamp() - asked_at;
            }
        });
    }
    sc_start(std::stod(arguments[2]), SC_SEC);
    std::printf("%lu %f\n", cycles, response.to_seconds());
    return 0;
}
