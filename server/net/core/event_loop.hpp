#pragma once

#include <memory>
#include <utility>

#include "server/base/time.hpp"

namespace holdfast {

// A callback for an event loop: an object and a function to call on it.
class Task {
 public:
  // Calls `Method` on `object`, which must still exist when the task runs. Does not allocate.
  template <auto Method, typename Object>
  static Task bind(Object* object) {
    return bind<Method>(std::shared_ptr<Object>(std::shared_ptr<void>(), object));
  }
  // The same, but the task shares ownership of `object`.
  template <auto Method, typename Object>
  static Task bind(std::shared_ptr<Object> object) {
    return {std::move(object), [](void* target) { (static_cast<Object*>(target)->*Method)(); }};
  }
  // Moves `closure` to the heap, so it is meant for infrequent events.
  template <typename Closure>
  static Task from_closure(Closure closure) {
    return bind<&Closure::operator()>(std::make_shared<Closure>(std::move(closure)));
  }

  void operator()() const { function_(object_.get()); }

 private:
  Task(std::shared_ptr<void> object, void (*function)(void*))
      : object_(std::move(object)), function_(function) {}

  std::shared_ptr<void> object_;
  void (*function_)(void*);
};

// A one-shot timer, used only on its event loop's thread.
class LoopTimer {
 public:
  virtual ~LoopTimer() = default;

  // Cancels the previous task, and runs `task` on the loop at or after `deadline`.
  virtual void set(Instant deadline, Task task) = 0;
  // A task whose deadline has already passed may still run.
  virtual void cancel() = 0;
};

// Runs the tasks of one worker, one at a time. The server implements it with Asio and a thread; the
// tests and the simulation implement it deterministically.
class EventLoop {
 public:
  virtual ~EventLoop() = default;

  // Queues `task`, and never runs it inline. Tasks run in FIFO order. Thread-safe.
  virtual void post(Task task) = 0;
  // Runs `task` inline, unless this iteration of the loop has run its share of such tasks; then it
  // runs in a later one, in FIFO order. It is for work that thousands of connections can need at
  // once, such as closing. Called only from a task.
  virtual void run_paced(const Task& task) { task(); }
  virtual std::unique_ptr<LoopTimer> make_timer() = 0;

  // Returns once the tasks posted so far have run, or the loop has stopped. No task then runs until
  // resume(). Neither may be called from a task, nor by two threads at once.
  virtual void pause() = 0;
  virtual void resume() = 0;

  // Called from a task, which is then the last one to run.
  virtual void stop() = 0;
};

}  // namespace holdfast
